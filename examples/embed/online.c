/* Learns a machine's dynamics one sample at a time, inside its control loop. */
#include <math.h>
#include <stdio.h>

#include "plant.h"

static plant_model model;

static float machine(float position, float force) { return 0.8F * position + 0.5F * tanhf(force); }

int main(void) {
  if (plant_init(&model) != 0) return 1;

  float now[2] = {0, 0};
  float total = 0;
  for (int tick = 1; tick <= 20000; ++tick) {
    now[1] = sinf(0.9F * (float)tick) * cosf(0.07F * (float)tick);
    const float next = machine(now[0], now[1]);
    float loss;
    if (plant_train(&model, now, &next, 1, &loss) != 0) return 1;
    now[0] = next;
    total += loss;
    if (tick % 4000 == 0) {
      printf("tick %5d: mean loss %.1e\n", tick, total / 4000);
      total = 0;
    }
  }

  const float rest[2] = {0, 0};
  float position;
  float response[2];
  plant_predict(&model, rest, &position, response);
  printf("response at rest: %.1f to position, %.1f to force\n", response[0], response[1]);
  return 0;
}
