/* Users' text between the quotes of a JSON string or a Graphviz label. It may hold any bytes. */
#pragma once

typedef enum escape_format { ESCAPE_JSON, ESCAPE_DOT } escape_format;

/* The most that is written for one character, and so for one byte. */
enum { MAX_ESCAPE_BYTES = 6 };

/* Writes the first character of *text, and then a zero, and steps *text over that character.
 * Returns where the zero is. */
char *escape_next(char *to, const char **text, escape_format format);
