# What `cmake --install` and CPack install: the libraries, the public headers, the package files and the weft command.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/weft)
set(debian_packages libhwy-dev libspdlog-dev libzip-dev)
if(WEFT_VIXL_FOUND)
  list(APPEND debian_packages libvixl-dev)
endif()
if(WEFT_HAS_ONEDNN)
  list(APPEND debian_packages libdnnl-dev)
endif()
if(WEFT_HAS_XPU)
  list(APPEND debian_packages ocl-icd-opencl-dev)
endif()

target_include_directories(weft INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

# Each library has a file of targets to itself, so that only its users need its dependencies.
foreach(library weft weft-onnx weft-mpi)
  if(TARGET ${library})
    # Templates and inline functions are part of the API, so each minor version is an ABI of its own.
    set_target_properties(${library} PROPERTIES VERSION ${PROJECT_VERSION} INSTALL_RPATH $ORIGIN
                                                SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
    install(TARGETS ${library} EXPORT ${library}-targets)
    install(EXPORT ${library}-targets NAMESPACE weft:: DESTINATION ${package_dir})
  endif()
endforeach()

if(WEFT_BUILD_PROGRAMS)
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(weft-command PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib})
  install(TARGETS weft-command)
endif()

install(CODE "set(weft_source [[${PROJECT_SOURCE_DIR}]])\nset(weft_headers [[${CMAKE_INSTALL_INCLUDEDIR}/weft]])")
install(SCRIPT ${CMAKE_CURRENT_LIST_DIR}/install_headers.cmake)
install(FILES LICENSE RENAME copyright TYPE DOC)

get_target_property(weft_type weft TYPE)
configure_file(${CMAKE_CURRENT_LIST_DIR}/weft-config.cmake.in package/weft-config.cmake @ONLY)
write_basic_package_version_file(package/weft-config-version.cmake COMPATIBILITY SameMajorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_dir})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_CONTACT "The Weft authors")
  set(CPACK_PACKAGE_DESCRIPTION "A C++20 library that builds, differentiates and trains small models as graphs.")
  set(CPACK_DEBIAN_PACKAGE_NAME libweft-dev)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libclblast1, opencl-icd")
  if(weft_type STREQUAL STATIC_LIBRARY)
    list(JOIN debian_packages ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
  endif()
  include(CPack)
endif()
