add_test(NAME Includes.ACycleOfFoldersFailsTheBuild
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/includes_test.sh ${CMAKE_COMMAND})
set_tests_properties(Includes.ACycleOfFoldersFailsTheBuild PROPERTIES LABELS cmake TIMEOUT 60)
