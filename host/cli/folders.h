// Makes and removes the folders for the files that the command writes.
#ifndef CLI_FOLDERS_H
#define CLI_FOLDERS_H

#include <tenon/tenon.h>
#include <trees.h>

// Makes those that lead to a file. On failure, `path` is cut short after the one that failed.
tn_status make_folders(char *path);

#endif
