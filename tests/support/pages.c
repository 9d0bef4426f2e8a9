#include "support/pages.h"

const char *fenced_block(const char *page, const char *language) {
    const char *fence = text_of("```%s\n", language), *start = strstr(read_text(page), fence);
    cr_assert_not_null(start, "%s has no %s block", page, language);
    start += strlen(fence);
    return text_of("%.*s", (int)(strstr(start, "```") - start), start);
}
