shardc_test(shardc_state)
