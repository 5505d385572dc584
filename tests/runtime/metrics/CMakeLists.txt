shardc_test(shardc_metrics)
