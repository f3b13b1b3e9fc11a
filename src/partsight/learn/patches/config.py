"""The constants of the defects detector. docs/methods/defects.md says how they were chosen."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ScorerConfig:
    """The constants of one scorer."""

    name: str
    prior_weight: (
        float  # its say in the joined score, until bad examples show more; with 0 it only acts alone
    )
    usual_spread: float  # of the logarithms of its values on the good parts of most products
    lone_margin: float = 3  # standard deviations by which it must stand out to decide alone
    least_outlier: float | None = None  # times their median; None if it never casts doubt on an example
    stands_for: str | None = None  # a scorer that it includes, and whose prior weight it takes over


@dataclass(frozen=True)
class Jitter:
    """A change to an image that leaves a good part good."""

    x: float = 0  # patches
    y: float = 0
    gain: float = 1
    noise: int = 0  # grey levels, at most


@dataclass(frozen=True)
class DetectorConfig:
    """The constants of the defect detector."""

    scorers: tuple[ScorerConfig, ...] = (
        ScorerConfig("novelty", 1, 0.13, least_outlier=1.45),
        ScorerConfig("known_defect", 1, 0.2, stands_for="novelty"),
        ScorerConfig("whole_image", 0.13, 0.3),
        ScorerConfig("position", 0.2, 0.4, least_outlier=7),
        ScorerConfig("colour", 0, 0.3, lone_margin=6),
        ScorerConfig("second_look", 0.15, 0.13, lone_margin=1.5, least_outlier=1.45),
    )

    # Joining the scorers, in standard deviations of the held-out good parts
    false_rejects: float = 0.05  # the default
    prior_good_parts: int = 24  # that the usual spreads count for
    prior_bad_parts: int = 5  # that the prior weights count for
    least_joined_spread: float = 0.9  # that a limit from 16 good parts allows for
    clear_gap: float = 2  # between the worst good part and the best bad one
    outlier_deviations: float = 4.5  # at which a good example is doubted
    log_score_per_deviation: float = 0.1
    foreign_distance: float = 0.4  # between class tokens, beyond which an image shows another product
    least_tint: float = 0.02  # added to every difference of tint, as a camera's white balance drifts

    # Features
    dinov2_blocks: tuple[int, ...] = (3, 7, 12)
    efficientnet_stages: tuple[int, ...] = (2, 3, 4)
    grid_side: int = 18  # patches
    fast_grid_side: int = 14
    patches_per_defect: float = 0.6  # a defect this many patches long still stands out
    key_length: int = 96  # principal components of a layer that the nearest patch is searched by

    # The memory bank
    base_images: tuple[int, ...] = (1, 2, 4, 8, 12, 16)  # counts of good examples at which it is refitted
    base_patches: int = 400  # at most, of each of those
    extra_patches: int = 3072  # of all later examples
    novel_patch: float = 3  # times the typical novelty; a later example gives all such patches
    sparsity_power: float = 0.25  # distances count for less where good patches lie far apart
    corrected_sparsity_power: float = 0.4
    jittered_patches: int = 64  # of each jittered copy of a first example
    base_jitters: tuple[Jitter, ...] = (
        Jitter(gain=1.15),
        Jitter(noise=5),
        Jitter(-0.2, -0.2),
        Jitter(0.2, 0.2),
        Jitter(gain=1.15),
        Jitter(gain=0.85, noise=5),
    )
    correction_jitters: tuple[Jitter, ...] = (Jitter(0.25, -0.15, noise=4), Jitter(-0.15, 0.25))
    doubted_share: float = 0.15  # of a self-taught example's patches
    merged_at_once: int = 16  # examples

    # Scoring
    probes: tuple[int, int] = (32, 320)  # the most novel patches of an image, which its scores depend on
    pooled: int = 4  # of those
    held_out_parts: int = 48
    most_references: int = 32  # corrections and unusual good examples, the newest

    # Taught defects
    most_defects: int = 128  # images, the newest
    marked_patches: int = 6  # of each
    defect_patches: int = 384  # in all
    good_patches: int = 768
    kernel_sharpness: float = 0.5
    ridge_penalty: float = 0.2
    defect_boost: float = 2  # added to the logarithm of the novelty of a patch that is just like a defect
    least_resemblance: float = 0.25  # to all taught defects together, for a region to take a name

    # The position model
    thumbnail_side: int = 128
    least_alignment: float = 0.85  # the correlation of registered examples, for positions to mean anything
    compared_parts: int = 4
    pooled_pixels: int = 8
    least_tolerance: float = 0.04  # of the mean brightness

    # The second look
    coarse_patch: float = 58  # pixels; larger patches always get one
    spot_side: int = 5  # patches, of which the outer ring is only context
    spots_a_side: int = 4  # of the mosaic
    saliency_images: int = 4


CONFIG = DetectorConfig()
