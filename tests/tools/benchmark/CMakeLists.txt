add_test(NAME Benchmark.ReportsWhatItMeasured
         COMMAND python3 -B -m unittest tests/tools/benchmark/check_benchmark.py
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(Benchmark.ReportsWhatItMeasured PROPERTIES LABELS benchmark TIMEOUT 300)
