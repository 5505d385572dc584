shardc_test(shardc_forms)
