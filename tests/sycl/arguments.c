/* Wrong calls, which libsycl never makes, get the codes that ur_api.h documents. */
#include "opened.h"

TEST_ONCE(queries_check_their_name_and_room) {
    open_door();
    uint32_t value = 0;
    size_t bytes = 0;
    const ur_device_info_t name = UR_DEVICE_INFO_ADDRESS_BITS;
    assert_done(urDeviceGetInfo(device, name, sizeof value, &value, &bytes));
    assert_int_equal(value, 64);
    assert_int_equal(bytes, sizeof value);
    assert_code(urDeviceGetInfo(NULL, name, 0, NULL, &bytes), INVALID_NULL_HANDLE);
    assert_code(urDeviceGetInfo(device, name, 3, &value, NULL), INVALID_SIZE);
    assert_code(urDeviceGetInfo(device, name, 4, NULL, &bytes), INVALID_NULL_POINTER);
    assert_code(urDeviceGetInfo(device, name, 0, NULL, NULL), INVALID_NULL_POINTER);
    assert_code(urDeviceGetInfo(device, UR_DEVICE_INFO_FORCE_UINT32, 0, NULL, &bytes),
                INVALID_ENUMERATION);
    assert_code(urDeviceGetInfo(device, UR_DEVICE_INFO_FAN_SPEED, 0, NULL, &bytes),
                UNSUPPORTED_ENUMERATION);
}

TEST_ONCE(transfers_check_their_ranges_and_events) {
    open_door();
    char bytes[16] = "fifteen letters", back[16] = "";
    ur_mem_handle_t buffer = NULL;
    assert_code(urMemBufferCreate(context, 0, 0, NULL, &buffer), INVALID_BUFFER_SIZE);
    assert_code(urMemBufferCreate(context, UR_MEM_FLAG_USE_HOST_POINTER, 16, NULL, &buffer),
                INVALID_HOST_PTR);
    assert_done(urMemBufferCreate(context, 0, sizeof bytes, NULL, &buffer));
    assert_done(urEnqueueMemBufferWrite(queue, buffer, true, 0, 16, bytes, 0, NULL, NULL));
    assert_code(urEnqueueMemBufferWrite(queue, buffer, true, 1, 16, back, 0, NULL, NULL),
                INVALID_SIZE);
    assert_code(urEnqueueMemBufferWrite(queue, buffer, true, 0, 16, NULL, 0, NULL, NULL),
                INVALID_NULL_POINTER);
    assert_code(urEnqueueMemBufferWrite(NULL, buffer, true, 0, 16, back, 0, NULL, NULL),
                INVALID_NULL_HANDLE);
    assert_code(urEnqueueMemBufferWrite(queue, buffer, true, 0, 16, back, 1, NULL, NULL),
                INVALID_EVENT_WAIT_LIST);
    assert_code(urEnqueueMemBufferFill(queue, buffer, back, 3, 0, 16, 0, NULL, NULL), INVALID_SIZE);
    assert_done(urEnqueueMemBufferRead(queue, buffer, true, 0, 16, back, 0, NULL, NULL));
    assert_done(urEnqueueUSMPrefetch(queue, back, sizeof back, 0, 0, NULL, NULL));
    assert_string_equal(back, bytes);
    assert_done(urMemRelease(buffer));
}

TEST_ONCE(a_failed_build_has_a_log_that_names_the_cause) {
    open_door();
    static const char source[] = "void absent(void); kernel void k(void) { absent(); }";
    char log[1024];
    ur_program_handle_t program = NULL;
    ur_kernel_handle_t kernel = NULL;
    falx_translation *module = spirv_of(source);
    assert_done(urProgramCreateWithIL(context, module->code, module->code_bytes, NULL, &program));
    assert_code(urProgramSetSpecializationConstants(
                    program, 1, &(ur_specialization_constant_info_t){9, 4, log}),
                INVALID_SPEC_ID);
    assert_code(urProgramBuild(context, program, NULL), PROGRAM_BUILD_FAILURE);
    assert_done(
        urProgramGetBuildInfo(program, device, UR_PROGRAM_BUILD_INFO_LOG, sizeof log, log, NULL));
    assert_non_null(strstr(log, "absent"));
    assert_code(urKernelCreate(program, "k", &kernel), INVALID_PROGRAM_EXECUTABLE);
    assert_done(urProgramRelease(program));
    falx_translation_free(module);
}

TEST_ONCE(a_device_is_no_peer_of_itself) {
    open_door();
    int can = 1;
    assert_done(urUsmP2PPeerAccessGetInfoExp(
        device, device, UR_EXP_PEER_INFO_UR_PEER_ACCESS_SUPPORT, sizeof can, &can, NULL));
    assert_int_equal(can, 0);
    assert_int_not_equal(urUsmP2PEnablePeerAccessExp(device, device), UR_RESULT_SUCCESS);
}

TEST_ONCE(what_falx_lacks_is_unsupported) {
    open_door();
    ur_native_handle_t native = 0;
    ur_sampler_handle_t sampler = NULL;
    assert_code(urQueueGetNativeHandle(queue, NULL, &native), UNSUPPORTED_FEATURE);
    assert_code(urSamplerCreate(context, &(ur_sampler_desc_t){0}, &sampler), UNSUPPORTED_FEATURE);
}
