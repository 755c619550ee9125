# What users install is not sanitized.
if(NOT FALX_SANITIZE)
  falx_add_test_scripts()
endif()
