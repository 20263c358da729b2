/* Uses each macro once. It is compiled as C and as C++, and twice into one program. */
#include <stdbool.h>

#include "gcbpf.h"

#ifdef __cplusplus
/* The linker keeps one copy of this, and must drop the other's notes with it. */
inline void shared_phase(void)
#else
static inline void shared_phase(void)
#endif
{
	GCBPF_PHASE_BEGIN("phase");
	GCBPF_ALLOC(8);
	GCBPF_PHASE_END();
}

int main(void)
{
	static const int64_t integers[] = {1};
	static const double floats[] = {1};
	static const bool bools[] = {true};
	static const char *const strings[] = {"one"};
	gcbpf_type type = GCBPF_TYPE("type");
	int object = 1;

	GCBPF_HEAP_CREATED(&object, 64);
	GCBPF_CYCLE_BEGIN("cycle", "cause");
	GCBPF_REQUESTED();
	GCBPF_GC_BEGIN("gc", "cause");
	GCBPF_WORLD_STOPPED();
	shared_phase();
	GCBPF_HEAP(2, 1);
	GCBPF_LIVE(1);
	GCBPF_COUNT("count", object);
	GCBPF_GC_END();
	GCBPF_PAUSE_BEGIN("pause");
	GCBPF_PAUSE_END();
	GCBPF_CONCURRENT_BEGIN("concurrent");
	GCBPF_CONCURRENT_END();
	GCBPF_STALL_BEGIN("stall");
	GCBPF_STALL_END();
	GCBPF_PAUSE_BEGIN_FOR(&object, "keyed");
	GCBPF_PAUSE_END_FOR(&object);
	GCBPF_CONCURRENT_BEGIN_FOR(&object, "keyed");
	GCBPF_CONCURRENT_END_FOR(&object);
	GCBPF_STALL_BEGIN_FOR(&object, "keyed");
	GCBPF_STALL_END_FOR(&object);
	GCBPF_CYCLE_END();
	GCBPF_CHUNK_NEW(&object, 1);
	GCBPF_CHUNK_REUSED(&object, 2);
	GCBPF_CHUNK_MARKED(&object, 3);
	GCBPF_CHUNK_SWEPT(&object, 4);
	GCBPF_CHUNK_FREED(&object, 5);
	GCBPF_OBJECT_NEW(type, 6);
	GCBPF_OBJECT_FREED(type, 6);
	GCBPF_ARRAY_NEW(type, 7);
	GCBPF_ARRAY_FREED(type, 7);
	GCBPF_WEAK_NEW(type);
	GCBPF_WEAK_FREED(type);
	GCBPF_MEMORY("memory", 3, 2, 1);
	GCBPF_MEMORY_ADD("memory", 0, 0, -1);
	GCBPF_MARK("mark");
	GCBPF_INT("int", object);
	GCBPF_FLOAT("float", 1.5);
	GCBPF_BOOL("bool", object);
	GCBPF_STRING("string", strings[0]);
	GCBPF_INTS("ints", integers, 1);
	GCBPF_FLOATS("floats", floats, 1);
	GCBPF_BOOLS("bools", bools, 1);
	GCBPF_STRINGS("strings", strings, 1);
	GCBPF_HEAP_DISPOSED(&object, 64);
	return 0;
}
