"""TRL's trainers on a LoRA, which is merged after each stage."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa
import trl
from peft import LoraConfig
from transformers import AutoModelForCausalLM, AutoTokenizer, TrainerCallback, set_seed
from transformers.trainer_callback import PrinterCallback

from genpilot.configs.settings import AgentSettings
from genpilot.models import hardware
from genpilot.ports import UsageError
from genpilot.training.schedule import OnStep, Schedule

STAGES = {
    "sft": (trl.SFTTrainer, trl.SFTConfig, ("prompt", "completion")),
    "dpo": (trl.DPOTrainer, trl.DPOConfig, ("prompt", "chosen", "rejected")),
}
AT_ONCE = 4  # Examples on the device. A larger batch is accumulated.
CHECKPOINTS = 20  # In each stage.


class Tuner:
    def __init__(
        self, base: str, revision: str | None, plan: Schedule, work: Path, on_step: OnStep | None
    ) -> None:
        self._plan, self._work, self._on_step = plan, work, on_step
        settings = AgentSettings(model=base)
        self._device, dtype = hardware.device_type(settings), hardware.dtype_for(settings)
        self._half = "bfloat16" in str(dtype)
        try:
            self._tokenizer = AutoTokenizer.from_pretrained(base, revision=revision)
            self._model = AutoModelForCausalLM.from_pretrained(base, revision=revision, dtype=dtype)
        except (OSError, ValueError) as error:
            raise UsageError(f"{base} cannot be loaded as a text model: {error}") from None
        if not self._tokenizer.chat_template:
            raise UsageError(f"{base} has no chat template. Name an instruction-tuned model.")
        datasets.disable_progress_bars()

    def tune(self, stage: str, splits: Mapping[str, pa.Table]) -> dict[str, float]:
        """A stage that was finished before is only read back from its last checkpoint."""
        trainer_type, config_type, columns = STAGES[stage]
        plan, first = self._plan, stage == "sft"
        data = {name: datasets.Dataset(table.select(columns)) for name, table in splits.items()}
        batch, epochs = min(plan.batch_size, AT_ONCE), plan.epochs if first else 1
        steps = epochs * len(data["train"]) / plan.batch_size
        config = config_type(
            str(self._work / stage),
            num_train_epochs=epochs,
            learning_rate=plan.learning_rate / (1 if first else 20),
            warmup_steps=math.ceil(steps / 20),
            per_device_train_batch_size=batch,
            per_device_eval_batch_size=batch,
            gradient_accumulation_steps=math.ceil(plan.batch_size / batch),
            max_length=None,  # A cut example would teach it to stop in mid-sentence.
            save_steps=max(2, math.ceil(steps / CHECKPOINTS)),
            save_total_limit=2,
            use_cpu=self._device == "cpu",
            bf16=self._half,
            activation_checkpointing=self._device != "cpu",
            disable_tqdm=True,
            report_to="none",
        )
        set_seed(0)
        trainer = trainer_type(
            self._model,
            args=config,
            train_dataset=data["train"],
            eval_dataset=data.get("validation"),
            processing_class=self._tokenizer,
            peft_config=LoraConfig(
                task_type="CAUSAL_LM",
                r=plan.rank,
                lora_alpha=plan.rank,
                target_modules="all-linear",
            ),
            callbacks=[_Reporter(stage, self._on_step)],
        )
        trainer.remove_callback(PrinterCallback)
        trainer.train(resume_from_checkpoint=_latest(self._work / stage))
        figures = {"examples": len(data["train"]), "steps": trainer.state.global_step}
        if "validation" in data:
            figures["validation loss"] = round(trainer.evaluate()["eval_loss"], 3)
        self._model = trainer.model.merge_and_unload()
        return figures

    def save(self, folder: Path) -> None:
        self._model.config.use_cache = True
        self._model.save_pretrained(folder)
        self._tokenizer.save_pretrained(folder)


def _latest(folder: Path) -> str | None:
    """A trainer's state is the last thing that it writes into a checkpoint."""
    whole = (
        path.parent
        for path in folder.glob("checkpoint-*/trainer_state.json")
        if path.read_text().rstrip().endswith("}")
    )
    return max(map(str, whole), key=lambda name: int(name.rpartition("-")[2]), default=None)


class _Reporter(TrainerCallback):
    def __init__(self, stage: str, on_step: OnStep | None) -> None:
        self._stage, self._on_step = stage, on_step

    def on_step_end(self, _: Any, state: Any, *__: Any, **___: Any) -> None:
        if self._on_step:
            self._on_step(self._stage, state.global_step, state.max_steps)
