/* What a host tells the coordinator of its image folder. */
#pragma once
#include "proto/messages.h"

/* As much as the protocol allows. Equal contents give an equal message, in whatever
 * order they were used. */
Farm__Stock *farm_stock_read(const char *folder);

/* Reads the stock again and again, off the main loop, and reports it there when it has changed. */
typedef struct FarmStockWatch FarmStockWatch;
typedef void (*FarmStockListener)(const Farm__Stock *stock, void *user);

/* `known` is what the listener has already. `folder` is borrowed. */
FarmStockWatch *farm_stock_watch_new(const char *folder, const Farm__Stock *known,
                                     FarmStockListener listener, void *user);
void farm_stock_watch_free(FarmStockWatch *watch);
/* Reads it now, for a change is likely. */
void farm_stock_watch_look(FarmStockWatch *watch);
