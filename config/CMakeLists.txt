# What is installed, and the Debian package of it.

install(TARGETS pubhouse)
install(FILES pubhouse.yaml dead-letters.sql alerts.yaml dashboard.json kubernetes.yaml Containerfile
        DESTINATION ${CMAKE_INSTALL_DATADIR}/pubhouse)
install(FILES ../systemd/pubhouse.service ../systemd/pubhouse@.service
        DESTINATION lib/systemd/system)
install(FILES ../docs/pubhouse.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ../LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)

# The manual is laid out as it is here, so that its links hold.
file(RELATIVE_PATH examples ${CMAKE_INSTALL_FULL_DOCDIR} ${CMAKE_INSTALL_FULL_DATADIR}/pubhouse)
file(CREATE_LINK ${examples} ${CMAKE_CURRENT_BINARY_DIR}/config SYMBOLIC)
install(FILES ../README.md ${CMAKE_CURRENT_BINARY_DIR}/config DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY ../docs DESTINATION ${CMAKE_INSTALL_DOCDIR} FILES_MATCHING PATTERN *.md)

# A system-wide installation gets settings to edit, unless it has them. This is a component of its
# own so that the package can leave it to debian/postinst.
install(CODE "set(example \"${CMAKE_CURRENT_SOURCE_DIR}/pubhouse.yaml\")" COMPONENT settings)
install(CODE [[
  if(CMAKE_INSTALL_PREFIX MATCHES "^/usr(/local)?$"
     AND NOT EXISTS "$ENV{DESTDIR}/etc/pubhouse/pubhouse.yaml")
    file(INSTALL "${example}" DESTINATION /etc/pubhouse)
  endif()
]] COMPONENT settings)

set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} pubhouse Unspecified /)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The pubhouse authors")
set(CPACK_PACKAGE_DESCRIPTION
    "pubhouse converts each message by the table's schema and inserts the rows in
batches. A message is acknowledged once its row or its dead letter is stored.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, tzdata")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
foreach(script postinst prerm postrm)
  list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/debian/${script})
endforeach()
include(CPack)
