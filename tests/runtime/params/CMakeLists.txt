shardc_test(shardc_params)
