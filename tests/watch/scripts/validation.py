"""What validation sees, and on what scale."""

import itertools

import torch
from torch import nn
from torch.utils.data import (
    DataLoader,
    DistributedSampler,
    RandomSampler,
    Subset,
    TensorDataset,
    default_collate,
    random_split,
)
from torchvision import transforms
from torchvision.datasets import ImageFolder

from tests.watch.forking import broken, correct
from tests.watch.scripts.parts import (
    Augmented,
    Learner,
    Stream,
    Wrapped,
    convnet,
    fit,
    held_out,
    image_folder,
    rank,
    sharded,
    shuffled,
    table,
    tensors,
)

VALID = "validates-all validation-repeats no-leak same-scale validation-changes-nothing"


@broken("validates-all", "drop_last")
def drops_its_last_batch():
    fit(shuffled(table()), held_out(drop_last=True))


@broken("validates-all", "would lose its last 4", batches=2)
def drops_its_last_batch_in_short_passes():
    fit(shuffled(table()), held_out(100, drop_last=True))


@broken("validates-all", "drop_last")
def stream_drops_its_last_batch():
    fit(shuffled(table()), DataLoader(Stream(20, 1), 8, drop_last=True, num_workers=2))


@broken("workers-differ", "get_worker_info")
def stream_scored_by_every_worker():
    fit(shuffled(table()), DataLoader(Stream(40, 1, by_worker=False), 8, num_workers=2))


@broken("validates-all", "drawn at random")
def drawn_with_replacement():
    data = table(20, 1)
    fit(shuffled(table()), DataLoader(data, 8, sampler=RandomSampler(data, replacement=True)))


def _validate_a_part(loader):
    learner, train = Learner(), shuffled(table())
    for _ in range(2):
        learner.train(train)
        learner.validate(itertools.islice(loader, 3))


@broken("validates-all", "the loop ends early")
def random_part():
    _validate_a_part(shuffled(table(96, 1)))


@correct("validation-repeats no-leak")
def fixed_part():
    _validate_a_part(held_out(96))


@broken("validates-all", "is read on 1 rank", ranks=2)
def one_rank_scores_its_share():
    fit(sharded(table()), *[sharded(table(40, 1))] * (rank() == 0))


@broken("validates-all", "not evaluated", ranks=2)
def remainder_is_left_out():
    fit(sharded(table()), DataLoader(table(21, 1), 8, sampler=range(10 * rank(), 10 * rank() + 10)))


@correct(VALID, ranks=2)
def one_rank_scores_all():
    fit(sharded(table()), *[held_out(shuffle=True)] * (rank() == 0))


@correct(VALID, ranks=2)
def uneven_exact_shares():
    fit(sharded(table()), DataLoader(Subset(table(21, 1), range(rank(), 21, 2)), 8))


@correct(VALID, ranks=2, warns="is padded")
def padded():
    data = table(21, 1)
    fit(sharded(table()), DataLoader(data, 8, sampler=DistributedSampler(data, shuffle=False)))


@broken("validation-repeats", "differ from one pass to another")
def splits_share_an_augmented_dataset():
    train, val = random_split(Augmented(), [72, 24])
    fit(shuffled(train), DataLoader(val, 8))


def _mix(samples):
    x, y = default_collate(samples)
    return torch.lerp(x, x.roll(1, 0), torch.rand(()) / 2), y


@broken("validation-repeats", "collate_fn")
def mixup_in_both():
    fit(shuffled(table(), collate_fn=_mix), held_out(collate_fn=_mix))


@correct(VALID)
def draws_that_change_nothing():
    data = Augmented(20, 1, transforms.RandomApply([torch.neg], p=0))
    fit(shuffled(table(), collate_fn=_mix), DataLoader(data, 8))


NORMALISE = transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
RANDOM = [transforms.RandomResizedCrop(12), transforms.ColorJitter(0.4, 0.4, 0.4)]


def images(root, *steps, last=(NORMALISE,), **options):
    transform = transforms.Compose([*steps, transforms.ToTensor(), *last])
    return DataLoader(ImageFolder(root, transform), 8, **options)


def fit_images(val, epochs=2):
    train = images("train", *RANDOM, shuffle=True, collate_fn=_mix)
    fit(train, val, model=convnet(), epochs=epochs)


def folders():
    return image_folder("train", 40), image_folder("val", 12, seed=1)


@correct(f"{VALID} own-randomness")
def images_of_other_sizes():
    fit_images(images(folders()[1], transforms.Resize(8)))


@broken("validation-repeats", "RandomHorizontalFlip")
def flipped_in_its_only_pass():
    fit_images(images(folders()[1], transforms.RandomHorizontalFlip()), epochs=1)


@broken("same-scale", "only one of the two is normalised")
def not_normalised():
    fit_images(images(folders()[1], last=()))


@broken("same-scale", "divides by 255")
def scaled_in_the_training_loop_only():
    x, y = tensors(116)
    pixels = (x * 40 + 128).clamp(0, 255).round()
    train, val = TensorDataset(pixels[:96], y[:96]), TensorDataset(pixels[96:], y[96:])
    learner = Learner()
    learner.train((x / 255, y) for x, y in shuffled(train))
    learner.validate(DataLoader(val, 8))


@correct("same-scale")
def scaled_in_the_loop_and_in_the_dataset():
    learner = Learner()
    learner.train((x / 255, y) for x, y in shuffled(Wrapped(table(), lambda x: x * 255)))
    learner.validate(held_out())


@correct(VALID, says="extra pass")
def training_accuracy_beside_validation():
    loader = shuffled(Augmented(100), drop_last=True)
    fit(loader, loader, DataLoader(Subset(loader.dataset, range(32)), 8), held_out())


@correct(f"{VALID} epochs-differ")
def cross_validation():
    data = table()
    for fold in torch.arange(96).chunk(3):
        rest = [index for index in range(96) if index not in fold]
        train, val, learner = (
            shuffled(Subset(data, rest)),
            DataLoader(Subset(data, fold), 8),
            Learner(),
        )
        learner.validate(itertools.islice(val, 2))
        for _ in range(2):
            learner.train(train)
            learner.validate(val)


@correct("covers-dataset epochs-differ")
def statistics_and_a_look_at_a_batch():
    loader = shuffled(Augmented())
    sum(x.mean() for x, _ in loader)
    next(iter(held_out(shuffle=True)))
    fit(loader).validate([next(iter(loader))])


@correct(f"{VALID} epochs-differ")
def two_training_loaders_and_accumulated_gradients():
    learner, labelled, unlabelled = Learner(), shuffled(table()), shuffled(Augmented(96, 2))
    for _ in range(2):
        learner.model.train()
        for step, ((x, y), (u, _)) in enumerate(zip(labelled, unlabelled, strict=True)):
            (nn.functional.cross_entropy(learner.model(x), y) + learner.model(u).var()).backward()
            if step % 4 == 3:
                learner.optimizer.step()
        learner.validate(held_out())


@correct("validates-all validation-repeats no-leak trains-in-training-mode")
def adversarial_validation():
    learner, train, val = Learner(), shuffled(table()), held_out(shuffle=False)
    for _ in range(2):
        learner.train(train)
        learner.model.eval()
        for x, _ in val:
            torch.autograd.grad(learner.model(x.requires_grad_()).sum(), x)


class SizedStream(Stream):
    def __len__(self):
        return sum(1 for _ in self.x)


@broken("validates-all", "which held 36 of 40 samples")
def stream_is_cut_at_its_stated_length():
    loader = DataLoader(SizedStream(40, 1), 8, num_workers=2)
    fit(shuffled(table())).validate(itertools.islice(loader, len(loader)))


@broken("workers-differ", "as many as the dataset holds")
def tiny_stream_scored_by_every_worker():
    fit(shuffled(table()), DataLoader(Stream(10, 1, by_worker=False), 8, num_workers=2))


@correct("validates-all no-leak")
def scored_in_two_variants():
    val = table(20, 1)
    variants = (DataLoader(Wrapped(val, change), 8) for change in (torch.clone, torch.neg))
    fit(shuffled(table()), *variants)


@broken("validates-all", "drop_last")
def model_without_modules():
    weight, loss = torch.ones(12, 3, requires_grad=True), nn.CrossEntropyLoss()
    for x, y in shuffled(table()):
        loss(x @ weight, y).backward()
    with torch.no_grad():
        sum((x @ weight).sum() for x, _ in held_out(drop_last=True))


def _test_on_one_rank(test):
    """`test` makes that loader, of the whole set and the rank's share."""
    data = table(40, 1)
    share = DataLoader(Subset(data, range(rank(), 40, 2)), 8)
    learner = fit(sharded(table()), share)
    if rank() == 1:
        learner.validate(test(data, share))


@broken("validates-all", "just its share of the 40", ranks=2)
def tested_on_one_ranks_share():
    _test_on_one_rank(lambda _, share: share)


@broken("validates-all", "just its share of the 48", ranks=2)
def tested_on_one_ranks_stream():
    val = DataLoader(Stream(48, 1), 8)
    fit(sharded(table()), val).validate(val if rank() == 0 else [])


@correct("validates-all", ranks=2)
def tested_on_a_fixed_half():
    _test_on_one_rank(lambda data, _: DataLoader(Subset(data, range(20)), 8))


@correct("validates-all", ranks=2)
def one_rank_looks_at_its_only_batch():
    val = sharded(table(16, 1))
    fit(sharded(table()), val).validate(itertools.islice(val, rank()))


@correct(warns="only for test-time augmentation")
def augmented_at_test_time():
    test = DataLoader(Augmented(24, 1), 8)
    fit(shuffled(table()), test, test, test, epochs=1)


@correct("covers-dataset validates-all")
def loaders_of_bare_indices():
    learner, train, val = Learner(), table(), table(24, 1)
    learner.train(train[rows] for rows in shuffled(range(96)))
    learner.validate(val[rows] for rows in DataLoader(range(24), 8))


def _fit_series(scale):
    series = torch.linspace(0, 1, 140) ** 2
    windows = ((series - series[:100].mean()) / series[:100].std()).unfold(0, 12, 1)
    train, val = ([(row, 0) for row in part] for part in (windows[:88], windows[100:] * scale))
    fit(shuffled(train), DataLoader(val, 8), epochs=1)


@correct(warns="The series drifts")
def series_with_a_trend():
    _fit_series(1)


@broken("same-scale", "scaled unlike")
def series_is_not_scaled_for_validation():
    _fit_series(30)
