shardc_test(shardc_harness shardc_simd hwy::hwy)
