shardc_test(shardc_report)
