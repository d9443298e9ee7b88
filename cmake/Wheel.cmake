# What a wheel holds beside the package's Python files. The extension and the program share one
# library. Every path is relative to site-packages, where other wheels put their libraries too.

# A wheel holds no links, so the file itself has the name that the others ask for.
set_property(TARGET tare PROPERTY VERSION)

# The library's dlopen searches these. CUDA 13's wheels share a folder, and CUDA 12's have one each.
if(TARE_BACKEND STREQUAL "cuda")
  set(nvidia cu${CUDAToolkit_VERSION_MAJOR}/lib cublas/lib nccl/lib)
  list(TRANSFORM nvidia PREPEND $ORIGIN/../../nvidia/)
endif()
set_property(TARGET tare PROPERTY INSTALL_RPATH $ORIGIN ${nvidia})
set_property(TARGET tare_arrow PROPERTY INSTALL_RPATH $ORIGIN $ORIGIN/../../pyarrow)
set_property(TARGET tare_program PROPERTY INSTALL_RPATH $ORIGIN/../lib)
set_property(TARGET tare_python PROPERTY INSTALL_RPATH $ORIGIN/lib)

install(TARGETS tare LIBRARY DESTINATION tare/lib NAMELINK_SKIP)
install(TARGETS tare_arrow LIBRARY DESTINATION tare/lib)
install(TARGETS tare_program RUNTIME DESTINATION tare/bin)
install(TARGETS tare_python LIBRARY DESTINATION tare)
install(FILES python/_tare_program.py DESTINATION .)
