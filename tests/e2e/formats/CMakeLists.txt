if(SHARDC_ARROW)
  shardc_test(shardc_harness shardc_command shardc_data_testing)
endif()
