"""Calls the fruit model from Python, with nothing but the standard library."""

import ctypes
import sys

# The sizes and the order of the classes are in fruit.h.
FEATURES = 8
KINDS = ["apple", "pear", "plum"]


def main(library: str, measurements: list[float]) -> None:
    fruit = ctypes.CDLL(library)
    fruit.fruit_size.restype = ctypes.c_size_t
    model = ctypes.create_string_buffer(fruit.fruit_size())
    if fruit.fruit_init(model) != 0:
        sys.exit("this CPU cannot run the model")

    x = (ctypes.c_float * FEATURES)(*measurements)
    prediction = ctypes.c_int32()
    probability = (ctypes.c_float * len(KINDS))()
    fruit.fruit_predict(model, x, ctypes.byref(prediction), probability)
    print(f"{KINDS[prediction.value]} ({probability[prediction.value]:.0%})")


if __name__ == "__main__":
    main(sys.argv[1], [float(word) for word in sys.argv[2:]])
