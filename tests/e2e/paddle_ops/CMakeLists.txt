shardc_test(shardc_harness)
