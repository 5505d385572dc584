shardc_test(shardc_collective shardc_net gloo)
