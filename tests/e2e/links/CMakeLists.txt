shardc_test(shardc_harness shardc_command)

add_test(NAME Namespaces.TrainWithTlsAndLoseAMachine
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/namespaces_test.sh $<TARGET_FILE:shardc>)
add_test(NAME Namespaces.TwentyMachinesLoseAServerAndNoBit
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/large_cluster_test.sh $<TARGET_FILE:shardc>)
add_test(NAME Namespaces.NoRoleTakesAnothersNamedPort
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/ports_test.sh $<TARGET_FILE:shardc>)
set_tests_properties(Namespaces.TrainWithTlsAndLoseAMachine
                     Namespaces.NoRoleTakesAnothersNamedPort
                     Namespaces.TwentyMachinesLoseAServerAndNoBit
                     PROPERTIES LABELS links TIMEOUT 300 SKIP_RETURN_CODE 77)
