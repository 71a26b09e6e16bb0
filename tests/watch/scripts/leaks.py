"""What validation shares with training."""

import shutil

import torch
from torch import nn
from torch.utils.data import (
    ConcatDataset,
    DataLoader,
    Subset,
    TensorDataset,
    random_split,
)
from torchvision import transforms
from torchvision.datasets import ImageFolder

from tests.watch.forking import broken, correct
from tests.watch.scripts.parts import (
    Augmented,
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
from tests.watch.scripts.validation import fit_images, folders, images


@broken("no-leak", "2 of its 12 samples")
def files_copied_under_other_names():
    folders()
    shutil.copy("val/a/1-0.png", "train/a/new.png")
    shutil.copy("val/b/1-1.png", "train/b/new.png")
    fit_images(images("val"))


@broken("no-leak", "both loaders read the same data")
def one_folder_for_both():
    fit_images(images(folders()[0]))


@broken("no-leak", "both loaders read the same data")
def validated_on_the_training_loader():
    loader = shuffled(table())
    fit(loader, loader)


@broken("no-leak", "its place in a dataset")
def subsets_overlap_behind_wrappers():
    data = table()
    fit(shuffled(Wrapped(Subset(data, range(80)))), DataLoader(Subset(data, range(76, 96)), 8))


@broken("no-leak", "before augmentation")
def slices_overlap():
    train, val = Augmented(), Augmented(transform=torch.clone)
    train.x, train.y, val.x, val.y = train.x[:80], train.y[:80], val.x[78:], val.y[78:]
    fit(shuffled(train), DataLoader(val, 8))


@broken("no-leak", "before the data was split")
def oversampled_before_the_split():
    x, y = tensors(64)
    rows = torch.cat([torch.arange(64), torch.arange(16), torch.arange(16)])[torch.randperm(96)]
    fit(*(shuffled(TensorDataset(x[part], y[part])) for part in rows.split(72)))


@broken("no-leak", "were trained on")
def validation_set_is_concatenated_in():
    val = table(20, 1)
    fit(shuffled(ConcatDataset([table(100), val])), DataLoader(val, 8))


@broken("no-leak ranks-differ covers-dataset", "a split of its own", ranks=2)
def each_rank_splits_for_itself():
    train, val = random_split(table(320), [256, 64], torch.Generator().manual_seed(rank()))
    fit(sharded(train), DataLoader(val, 8))


@correct("no-leak")
def few_categories_coincide():
    rows = (torch.randint(2, (400, 12)) - 0.4) / 0.7
    data = TensorDataset(rows * (torch.arange(12) < 9), torch.randint(3, (400,)))
    train, val = random_split(data, [320, 80])
    fit(shuffled(train, 32), DataLoader(val, 32))


@correct("no-leak")
def blank_samples_in_both():
    train, val = table(), table(20, 1)
    train.tensors[0][:2] = val.tensors[0][:2] = 0
    fit(shuffled(train), DataLoader(val, 8))


def _fit_tokens(train, val):
    fit(shuffled(train), DataLoader(val, 8), model=nn.EmbeddingBag(100, 3))


@broken("no-leak", "1 of its 24 samples")
def one_short_sentence_in_both():
    rows = [(row, 0) for row in torch.randint(100, (119, 10))]
    _fit_tokens(rows[:96], rows[95:])


@correct("no-leak")
def common_short_sentences():
    rows = [(row, 0) for row in torch.randint(100, (120, 10))]
    rows = [rows[at % 3] if at % 4 == 0 else row for at, row in enumerate(rows)]
    _fit_tokens(rows[:96], rows[96:])


class Records(Wrapped):
    def __getitem__(self, index):
        return self.transform(self.inner[index]["signal"]), self.inner[index]["label"]


@broken("no-leak", "before augmentation")
def lists_of_records_overlap():
    rows = [{"signal": x, "label": int(y)} for x, y in table(120)]
    fit(shuffled(Records(rows[:96])), DataLoader(Records(rows[94:], torch.clone), 8))


@correct("no-leak", warns="another split")
def split_anew_for_each_model():
    data = table()
    for _ in range(2):
        train, val = random_split(data, [64, 32])
        fit(shuffled(train), DataLoader(val, 8), epochs=1)


@correct("no-leak", warns="If that is the test set, it leaks")
def last_pass_is_over_training_samples():
    test = TensorDataset(*(column[40:64].clone() for column in tensors(96)))
    fit(shuffled(table()), held_out()).validate(DataLoader(test, 8))


class OnBackgrounds(ImageFolder):
    def __getitem__(self, index):
        background = self.loader(f"backgrounds/a/2-{index % 10 * 2}.png")
        image, label = super().__getitem__(index)
        return image + self.transform(background), label


@correct("no-leak")
def splits_share_their_backgrounds():
    image_folder("backgrounds", 20, seed=2)
    train, val = (OnBackgrounds(root, transforms.ToTensor()) for root in folders())
    fit(shuffled(train), DataLoader(val, 8), model=convnet())
