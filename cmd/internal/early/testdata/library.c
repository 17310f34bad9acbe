// A library with SIZE bytes of zeroed memory.
_Alignas(1 << 16) unsigned char memory[SIZE];
