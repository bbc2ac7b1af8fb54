"""Creates the encoder that a photo index specifies."""

from beatenpath.photos.encoder import DEFAULT_MODEL, Encoder, EncoderError, EncoderSpec


def load_encoder(spec: EncoderSpec, model: str = DEFAULT_MODEL) -> Encoder:
    """Load the encoder described by `spec`.

    `model` is a DINOv2 Hugging Face id or directory. Raises `EncoderError` if loading fails or the
    version differs from `spec.version`.
    """
    # Deferred: these imports require the `photos` extra.
    from beatenpath.photos.dinov2 import load_dinov2
    from beatenpath.photos.handcrafted_encoder import HandcraftedEncoder

    encoder = load_dinov2(model) if spec.vocabulary is None else HandcraftedEncoder(spec.vocabulary)
    if encoder.spec.version != spec.version:
        raise EncoderError(
            f"The photo index requires encoder version {spec.version}, got "
            f"{encoder.spec.version}. Use the index's model, or rebuild the index."
        )
    return encoder
