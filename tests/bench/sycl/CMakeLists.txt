falx_add_test_scripts()
