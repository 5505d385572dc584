if(SHARDC_ARROW)
  shardc_test(shardc_data_testing shardc_harness shardc_arrow_libraries)
endif()
