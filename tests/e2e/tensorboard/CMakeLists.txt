shardc_test(shardc_harness protobuf::libprotobuf)
