#pragma once
#include <glib.h>

/* Walks a GQueue. The body may remove the current item, and no other, and may `return` or
 * `continue` but not `break`. */
#define FARM_EACH(Type, item, queue)                                                               \
    for (GList *item##_link = (queue)->head, *item##_next = NULL; item##_link;                     \
         item##_link = item##_next)                                                                \
        for (Type *item = (item##_next = item##_link->next, item##_link->data); item; (item) = NULL)
