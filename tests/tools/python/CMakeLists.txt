# tools/test_wheel.sh runs the same tests on an installed wheel.
add_test(NAME Python.ThePackageTrainsAsPyTorchDoes
         COMMAND sh -c [["${PYTHON:-python3}" -c 'import onnxruntime, polars, pytest, shardc.modules' || exit 77
                         exec "${PYTHON:-python3}" -B -m pytest -q]]
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(Python.ThePackageTrainsAsPyTorchDoes PROPERTIES
                     LABELS python SKIP_RETURN_CODE 77 TIMEOUT 1800 ENVIRONMENT
                     "SHARDC_EXECUTABLE=$<TARGET_FILE:shardc>;PYTHONPATH=${PROJECT_SOURCE_DIR}/tools/python")
