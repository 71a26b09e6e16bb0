"""No randomness: the loader that is furthest behind gives a whole batch."""


def mix_loaders(loaders, ratios, batch_size, seed):
    iterators = {index: iter(loader) for index, loader in enumerate(loaders) if ratios[index]}
    given, queue = dict.fromkeys(iterators, 0), []
    while True:
        while len(queue) < batch_size:
            index = min(given, key=lambda index: given[index] / ratios[index])
            batch = next(iterators[index])
            given[index] += len(batch)
            queue += batch
        yield tuple(queue[:batch_size])
        del queue[:batch_size]
