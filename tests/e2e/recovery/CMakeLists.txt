shardc_test(shardc_harness shardc_command)

foreach(launcher OpenMpi Slurm)
  add_test(NAME RealLaunchers.${launcher}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/real_launchers_test.sh ${launcher} $<TARGET_FILE:shardc>)
  set_tests_properties(RealLaunchers.${launcher}
                       PROPERTIES LABELS recovery TIMEOUT 300 SKIP_RETURN_CODE 77)
endforeach()
