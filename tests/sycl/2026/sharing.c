/* A door's entry points for sharing memory. A process may open its own handles. */
#include "../opened.h"
#include "../stand_in/libsycl.h"

TEST_ONCE(ipc_3_an_opened_handle_is_the_same_memory) {
    link_to_export();
    open_door();
    int *own = NULL, *opened = NULL, *back = zeros(1);
    assert_done(urUSMDeviceAlloc(context, device, NULL, NULL, 2 * sizeof *own, (void **)&own));
    test_keep(own, release_memory);
    void *handle = NULL;
    size_t bytes = 0;
    assert_code(urIPCGetMemHandleExp(context, back, &handle, &bytes), INVALID_VALUE);
    assert_done(urIPCGetMemHandleExp(context, own + 1, &handle, &bytes));
    assert_code(urIPCOpenMemHandleExp(context, device, handle, bytes - 1, (void **)&opened),
                INVALID_VALUE);
    assert_done(urIPCOpenMemHandleExp(context, device, handle, bytes, (void **)&opened));
    assert_done(urIPCPutMemHandleExp(context, handle));

    assert_done(
        urEnqueueUSMFill(queue, opened, sizeof *own, &(int){7}, sizeof *own, 0, NULL, NULL));
    assert_done(urEnqueueUSMMemcpy(queue, true, back, own + 1, sizeof *own, 0, NULL, NULL));
    assert_int_equal(*back, 7);
    assert_done(urIPCCloseMemHandleExp(context, opened));
    assert_code(urIPCCloseMemHandleExp(context, opened), INVALID_VALUE);
}
