// Lets the compiler of oneAPI 2025.3 make programs for 2026, whose own compiler no package manager
// has. With 2026's headers, all that is left to differ is the record that describes a device image:
// it has lost two members. The linker's --wrap sends the registration of images through here.
#include <cstdint>
#include <vector>

namespace {

struct image_head {
    uint16_t version;
    uint8_t kind, format;
    const char *target, *compile_options, *link_options;
};
struct span {
    const void *begin, *end;
};
struct image_contents {
    span code, entries, properties;
};
struct old_image {
    image_head head;
    span manifest;
    image_contents contents;
};
struct new_image {
    image_head head;
    image_contents contents;
};
struct image_list {
    uint16_t version, count;
    void *images;
    span entries;
};

} // namespace

extern "C" void __real___sycl_register_lib(image_list *list);

// The program's own list is read-only. It is never unregistered, as the program is never unloaded.
extern "C" void __wrap___sycl_register_lib(const image_list *old) {
    auto *images = new std::vector<new_image>;
    for (int i = 0; i < old->count; i++) {
        const old_image &image = static_cast<const old_image *>(old->images)[i];
        images->push_back({image.head, image.contents});
    }
    __real___sycl_register_lib(
        new image_list{old->version, old->count, images->data(), old->entries});
}

extern "C" void __wrap___sycl_unregister_lib(const image_list *) {}
