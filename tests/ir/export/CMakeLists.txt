shardc_test(shardc_export)

add_test(NAME Serving.OnnxRuntimeGivesWhatPredictGives
         COMMAND sh -c [[exec "${PYTHON:-python3}" "$@"]] sh
                 ${CMAKE_CURRENT_SOURCE_DIR}/check_serving.py $<TARGET_FILE:shardc>)
set_tests_properties(Serving.OnnxRuntimeGivesWhatPredictGives
                     PROPERTIES LABELS export SKIP_RETURN_CODE 77 TIMEOUT 600)
