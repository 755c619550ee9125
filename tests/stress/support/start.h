/* Included by caller.cl, so that its entry in the cache depends on a file. */
#define START 40
