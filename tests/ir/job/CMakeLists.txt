shardc_test(shardc_job)
