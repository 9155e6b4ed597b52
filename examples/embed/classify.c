/* Names a fruit from its measurements, with a model that was trained on ../data/fruit.csv. */
#include <stdio.h>
#include <stdlib.h>

#include "fruit.h"

static fruit_model model;

int main(int argc, char** argv) {
  if (argc != 1 + fruit_x_size) {
    fputs("give a number for each of:", stderr);
    for (size_t i = 0; i < fruit_x_size; ++i) fprintf(stderr, " %s", fruit_x_label(i));
    fputs("\n", stderr);
    return 2;
  }
  if (fruit_init(&model) != 0) {
    fputs("this CPU cannot run the model\n", stderr);
    return 1;
  }

  /* The measurements go in as they are: standardising them is part of the model. */
  float x[fruit_x_size];
  for (size_t i = 0; i < fruit_x_size; ++i) x[i] = strtof(argv[1 + i], NULL);
  int32_t prediction;
  float probability[fruit_probability_size];
  if (fruit_predict(&model, x, &prediction, probability) != 0) return 1;
  printf("%s (%.0f%%)\n", fruit_label_label(prediction), 100 * probability[prediction]);
  return 0;
}
