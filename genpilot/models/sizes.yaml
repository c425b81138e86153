# GiB at 16 bits a weight, so that the presets can be planned, and advised, without the hub.
# `parts` are a pipeline's models. `cache` is an agent's KiB for a token of context.
Tongyi-MAI/Z-Image-Turbo: {parts: [11.46, 7.49, 0.16]}
black-forest-labs/FLUX.1-schnell: {parts: [22.15, 8.87, 0.23, 0.16]}
black-forest-labs/FLUX.1-dev: {parts: [22.17, 8.87, 0.23, 0.16]}
CompVis/stable-diffusion-v1-4: {parts: [1.6, 0.57, 0.23, 0.16]}
stabilityai/stable-diffusion-2-1: {parts: [1.61, 0.63, 0.16]}
stabilityai/stable-diffusion-3-medium-diffusers: {parts: [8.87, 3.88, 1.29, 0.23, 0.16]}
PixArt-alpha/PixArt-XL-2-1024-MS: {parts: [8.87, 1.14, 0.16]}
Efficient-Large-Model/Sana_1600M_1024px_BF16_diffusers: {parts: [4.87, 2.99, 0.58]}
Qwen/Qwen3-VL-8B-Instruct: {parts: [16.65], cache: 144}
Qwen/Qwen3-VL-8B-Instruct-FP8: {parts: [10.3], cache: 144}
Qwen/Qwen3-VL-4B-Instruct-FP8: {parts: [5.9], cache: 144}
