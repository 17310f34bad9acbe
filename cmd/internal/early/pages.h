// gpusql_fetch_pages has the kernel supply the zeroed memory of a loaded library, and does not wait for it.
// The library may be in use meanwhile, and must stay loaded.
void gpusql_fetch_pages(void *library);
