cmake_minimum_required(VERSION 3.25)
project(custom_pass CXX)

if(NOT TARGET shardc::passes)
  find_package(shardc REQUIRED)
endif()

add_executable(leaky_relu leaky_relu.cpp)
target_link_libraries(leaky_relu PRIVATE shardc::passes shardc::import shardc::forms)
