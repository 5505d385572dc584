add_executable(make_benchmark_data make_benchmark_data.cpp)
target_link_libraries(make_benchmark_data PRIVATE shardc_support shardc_tools_headers)
# As for shardc, with which tools/pack.sh packs it.
target_link_options(make_benchmark_data PRIVATE LINKER:--gc-sections)

add_executable(link_costs link_costs.cpp)
target_link_libraries(link_costs PRIVATE shardc_net shardc_tools_headers)

add_executable(make_table_data make_table_data.cpp)
target_link_libraries(make_table_data PRIVATE shardc_support shardc_tools_headers)

add_executable(matmul_ceiling matmul_ceiling.cpp)
target_link_libraries(matmul_ceiling PRIVATE shardc_simd shardc_tools_headers)

add_executable(parse_speed parse_speed.cpp)
target_link_libraries(parse_speed PRIVATE shardc_data shardc_tools_headers)

if(SHARDC_ARROW)
  add_executable(parquet_speed parquet_speed.cpp)
  target_link_libraries(parquet_speed PRIVATE shardc_data shardc_tools_headers shardc_arrow_libraries)
endif()
