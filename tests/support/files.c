#include "support/files.h"

#include <dirent.h>
#include <fnmatch.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

void remove_tree(const char *folder) { nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS); }

static void release_folder(void *folder) { remove_tree(folder); }

const char *test_folder(void) {
    char *folder = mkdtemp(test_format("/tmp/falx-test-XXXXXX"));
    assert_non_null(folder);
    return test_keep(folder, release_folder);
}

static FILE *open_to_read(const char *path) {
    FILE *file = fopen(path, "re");
    if (file) return file;
    fail_msg("cannot read %s", path);
    abort();
}

bool file_has(const char *path, const char *text) {
    FILE *file = open_to_read(path);
    char *piece = NULL;
    bool found = false;
    for (size_t room = 0; !found && getdelim(&piece, &room, '\0', file) > 0;)
        found = strstr(piece, text);
    free(piece);
    fclose(file);
    return found;
}

size_t count_entries(const char *folder) {
    DIR *listing = opendir(folder);
    size_t count = 0;
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        count += entry->d_name[0] != '.';
    if (listing) closedir(listing);
    assert_true(count > 0);
    return count;
}

size_t count_mappings(const char *glob) {
    FILE *maps = open_to_read("/proc/self/maps");
    char *line = NULL;
    size_t count = 0;
    for (size_t room = 0; getline(&line, &room, maps) > 0;) count += fnmatch(glob, line, 0) == 0;
    free(line);
    fclose(maps);
    return count;
}
