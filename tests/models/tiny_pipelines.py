"""Each preset's real pipeline class, tiny and with random weights."""

import diffusers as d
import transformers as t

from genpilot.configs.settings import locate

WIDTH = 16
SMALL = {
    "hidden_size": WIDTH,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}


def clip_tokenizer():
    return t.CLIPTokenizer.from_pretrained(locate("builtin:demo/shapes/tokenizer"))


def long_tokenizer():
    """Stands for T5's, Gemma's or Qwen's: a token for each word, and no limit of its own."""
    words = ["<pad>", "</s>", "<unk>", "▁kite", "▁user", "▁reply", "▁"]
    tokenizer = t.T5Tokenizer(vocab=[(word, -1.0) for word in words], extra_ids=0)
    tokenizer.chat_template = "user {{ messages[0].content }} reply"
    return tokenizer


def clip(kind=t.CLIPTextModel):
    tokenizer = clip_tokenizer()
    ids = {"bos_token_id": tokenizer.bos_token_id, "eos_token_id": tokenizer.eos_token_id}
    return kind(t.CLIPTextConfig(vocab_size=len(tokenizer), projection_dim=WIDTH, **SMALL, **ids))


def t5(width=WIDTH):
    return t.T5EncoderModel(
        t.T5Config(vocab_size=8, d_model=width, d_kv=8, d_ff=16, num_layers=1, num_heads=2)
    )


def vae():
    return d.AutoencoderKL(
        block_out_channels=(4,) * 4,
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        norm_num_groups=2,
        shift_factor=0.1,
    )


def stable_diffusion(prediction_type, checker=False):
    unet = d.UNet2DConditionModel(
        sample_size=64,
        block_out_channels=(8, 8),
        layers_per_block=1,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        cross_attention_dim=WIDTH,
        attention_head_dim=2,
        norm_num_groups=2,
    )
    safety_checker = extractor = None
    if checker:
        from diffusers.pipelines.stable_diffusion import StableDiffusionSafetyChecker

        vision = SMALL | {"image_size": 32, "patch_size": 16}
        config = t.CLIPConfig(text_config=SMALL, vision_config=vision, projection_dim=WIDTH)
        safety_checker = StableDiffusionSafetyChecker(config)
        safety_checker.concept_embeds_weights.data.fill_(-9)  # Every image is over the line.
        extractor = t.CLIPImageProcessorPil(size=32, crop_size=32)
    scheduler = d.DDIMScheduler(prediction_type=prediction_type, steps_offset=1, clip_sample=False)
    return d.StableDiffusionPipeline(
        vae(), clip(), clip_tokenizer(), unet, scheduler, safety_checker, extractor, None, checker
    )


def z_image():
    encoder = t.Qwen3Model(t.Qwen3Config(vocab_size=8, num_key_value_heads=2, head_dim=8, **SMALL))
    transformer = d.ZImageTransformer2DModel(
        in_channels=4,
        dim=32,
        n_layers=1,
        n_refiner_layers=1,
        n_heads=2,
        n_kv_heads=2,
        cap_feat_dim=WIDTH,
        axes_dims=[8, 4, 4],
    )
    for token in (transformer.x_pad_token, transformer.cap_pad_token):
        token.data.zero_()
    scheduler = d.FlowMatchEulerDiscreteScheduler()
    return d.ZImagePipeline(scheduler, vae(), encoder, long_tokenizer(), transformer)


def flux():
    transformer = d.FluxTransformer2DModel(
        in_channels=16,
        num_layers=1,
        num_single_layers=1,
        attention_head_dim=16,
        num_attention_heads=1,
        joint_attention_dim=WIDTH,
        pooled_projection_dim=WIDTH,
        axes_dims_rope=(4, 4, 8),
    )
    scheduler = d.FlowMatchEulerDiscreteScheduler()
    return d.FluxPipeline(
        scheduler, vae(), clip(), clip_tokenizer(), t5(), long_tokenizer(), transformer
    )


def sd3():
    transformer = d.SD3Transformer2DModel(
        in_channels=4,
        out_channels=4,
        num_layers=1,
        attention_head_dim=8,
        num_attention_heads=2,
        joint_attention_dim=2 * WIDTH,
        caption_projection_dim=16,
        pooled_projection_dim=2 * WIDTH,
    )
    clips = [part for _ in "12" for part in (clip(t.CLIPTextModelWithProjection), clip_tokenizer())]
    scheduler = d.FlowMatchEulerDiscreteScheduler()
    return d.StableDiffusion3Pipeline(
        transformer, scheduler, vae(), *clips, t5(2 * WIDTH), long_tokenizer()
    )


def pixart():
    transformer = d.PixArtTransformer2DModel(
        num_layers=1,
        attention_head_dim=12,
        num_attention_heads=2,
        cross_attention_dim=24,
        caption_channels=WIDTH,
    )
    return d.PixArtAlphaPipeline(
        long_tokenizer(), t5(), vae(), transformer, d.DPMSolverMultistepScheduler()
    )


def sana():
    encoder = t.Gemma2Model(
        t.Gemma2Config(vocab_size=8, num_key_value_heads=2, head_dim=8, **SMALL)
    )
    sides = {
        f"{side}_{name}": value
        for side in ("encoder", "decoder")
        for name, value in {
            "block_out_channels": (8,) * 4,
            "layers_per_block": (1,) * 4,
            "qkv_multiscales": ((),) * 4,
        }.items()
    }
    transformer = d.SanaTransformer2DModel(
        in_channels=4,
        out_channels=4,
        num_layers=1,
        num_attention_heads=2,
        attention_head_dim=4,
        num_cross_attention_heads=2,
        cross_attention_head_dim=4,
        cross_attention_dim=8,
        caption_channels=WIDTH,
    )
    autoencoder = d.AutoencoderDC(latent_channels=4, **sides)
    return d.SanaPipeline(
        long_tokenizer(), encoder, autoencoder, transformer, d.DPMSolverMultistepScheduler()
    )


BUILDERS = {
    "flux-dev": flux,
    "z-image-turbo": z_image,
    "flux-schnell": flux,
    "sd14": lambda: stable_diffusion("epsilon"),
    "sd21": lambda: stable_diffusion("v_prediction"),
    "sd3": sd3,
    "pixart-alpha": pixart,
    "sana": sana,
}
