// What every test program needs.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/util.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

// cmocka's assertions jump, which only the test's own thread may do. These end the program, from anywhere.
#define REQUIRE(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))
#define REQUIRE_EQUAL(a, b) require_equal(a, b, __FILE__, __LINE__, #a " == " #b)

_Noreturn void give_up(const char *file, int line, const char *what);
void require_equal(uint64_t a, uint64_t b, const char *file, int line, const char *what);

#define assert_contains(text, part) assert_contains_at(text, part, __FILE__, __LINE__)
void assert_contains_at(const char *text, const char *part, const char *file, int line);

// A random number that depends only on `key` and the seed, which is $TL_SEED if that is set.
uint64_t noise(uint64_t key);

size_t open_descriptors(void);

// A cmocka fixture: the state is the path of an empty folder.
int make_folder(void **state);
int remove_folder(void **state);
#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)
void write_file(const char *folder, const char *name, const char *text);
