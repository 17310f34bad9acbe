// Finds the gpusql program.
#include "ext.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

// The loader knows this library by the name it was opened with, which may be
// relative, so it is resolved before the host can change its directory.
static char own_folder[PATH_MAX];

__attribute__((constructor)) static void locate_self(void) {
  Dl_info self;
  if (dladdr(own_folder, &self) && realpath(self.dli_fname, own_folder))
    *strrchr(own_folder, '/') = '\0';
  else
    own_folder[0] = '\0';
}

static char *runnable(const char *path) {
  struct stat file;
  return !stat(path, &file) && S_ISREG(file.st_mode) && !access(path, X_OK) ? realpath(path, NULL) : NULL;
}

// in_folder passes over a relative folder, which would depend on the current one.
static char *in_folder(const char *folder, size_t length, const char *name) {
  char path[PATH_MAX];
  if (folder[0] != '/' || snprintf(path, sizeof path, "%.*s/%s", (int)length, folder, name) >= PATH_MAX) return NULL;
  return runnable(path);
}

static char *on_path(const char *folders, const char *name) {
  char *found = NULL;
  while (!found && *folders) {
    size_t length = strcspn(folders, ":");
    found = in_folder(folders, length, name);
    folders += length + (folders[length] == ':');
  }
  return found;
}

char *gpusql_find_program(char **error) {
  const char *chosen = secure_getenv("GPUSQL_WORKER"), *folders = secure_getenv("PATH");
  char *found;
  if (!folders) folders = "";
  if (chosen && *chosen) {
    found = strchr(chosen, '/') ? runnable(chosen) : on_path(folders, chosen);
    if (!found)
      *error = sqlite3_mprintf("the gpusql program was not found: GPUSQL_WORKER is %s, which is not a program", chosen);
    return found;
  }
  found = in_folder(own_folder, strlen(own_folder), "gpusql");
  if (!found) found = in_folder(own_folder, strlen(own_folder), "../bin/gpusql");
  if (!found) found = on_path(folders, "gpusql");
  if (!found)
    *error = sqlite3_mprintf(
        "the gpusql program was not found: looked at GPUSQL_WORKER (not set), in %s, in %s/../bin and on PATH (%s). "
        "Install it beside the extension, or set GPUSQL_WORKER",
        own_folder, own_folder, folders);
  return found;
}
