# What `cmake --install` puts where. Nothing installed names the prefix, so it can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(generated ${PROJECT_BINARY_DIR}/packaging)
file(MAKE_DIRECTORY ${generated})

# The component "tuner". The programs and job scripts find each other by their places in bin/ and
# share/lode/, so those two are fixed.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME tuner)
install(TARGETS lode lode-child DESTINATION bin)
install(TARGETS lode-inject lode-inject-hip lode-trace DESTINATION lib/lode)
foreach(folder docs examples kernels notes python/lode_child schema transformations)
  install(DIRECTORY ${folder}/ DESTINATION share/lode/${folder} OPTIONAL USE_SOURCE_PERMISSIONS
          PATTERN __pycache__ EXCLUDE)
endforeach()
install(DIRECTORY jobs DESTINATION share/lode FILES_MATCHING PATTERN *.slurm)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/lode)

# Installs what `lode help --format FORMAT` prints.
function(lode_install_help format name destination)
  add_custom_command(OUTPUT ${generated}/${name} DEPENDS lode VERBATIM
                     COMMAND lode help --format ${format} > ${generated}/${name})
  target_sources(help_files PRIVATE ${generated}/${name})
  install(FILES ${generated}/${name} DESTINATION ${destination})
endfunction()

option(LODE_HELP_FILES "Make the man page and shell completion, by running the new program" ON)
if(LODE_HELP_FILES AND NOT CMAKE_CROSSCOMPILING)
  add_custom_target(help_files ALL)
  lode_install_help(man lode.1 ${CMAKE_INSTALL_MANDIR}/man1)
  lode_install_help(bash lode.bash ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  lode_install_help(zsh _lode ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
  lode_install_help(fish lode.fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
endif()

# The component "runtime": liblode.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME runtime)
set_target_properties(lode_runtime PROPERTIES EXPORT_NAME static)
set_target_properties(lode_runtime_shared PROPERTIES EXPORT_NAME lode)
install(TARGETS lode_runtime lode_runtime_shared EXPORT lode
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES src/runtime/lode.h TYPE INCLUDE)

install(EXPORT lode NAMESPACE lode:: FILE lode-targets.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/lode)
write_basic_package_version_file(${generated}/lode-config-version.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES packaging/lode-config.cmake ${generated}/lode-config-version.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/lode)

file(RELATIVE_PATH pkgconfig_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(packaging/lode.pc.in ${generated}/lode.pc @ONLY)
install(FILES ${generated}/lode.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

include(packaging/cpack.cmake)
