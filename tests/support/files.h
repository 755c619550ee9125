/* Folders and files, those of /proc among them. All of it fails the test on an error. */
#pragma once

#include "support/harness.h"

/* A new empty folder, which is removed with all in it when the test ends. */
const char *test_folder(void);
void remove_tree(const char *folder);

/* Whether the file, which may be binary, holds the text. */
bool file_has(const char *path, const char *text);

/* How many entries a folder such as /proc/self/task has. */
size_t count_entries(const char *folder);
/* How many lines of /proc/self/maps match a glob. */
size_t count_mappings(const char *glob);
