shardc_test(shardc_net)
