add_library(smoothing STATIC smoothing.F90)
set_target_properties(smoothing PROPERTIES Fortran_MODULE_DIRECTORY ${CMAKE_BINARY_DIR}/modules)
target_include_directories(smoothing PUBLIC ${CMAKE_BINARY_DIR}/modules)
