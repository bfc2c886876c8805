"""The section `report` of labslurm.yml."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from labslurm.config import values
from labslurm.config.monitoring import MailAddress
from labslurm.config.section import Section


class Report(Section):
    mail_leads: bool = Field(default=True, description="Mail each team's lead the report of the month that has ended.")
    to: Annotated[tuple[MailAddress, ...], BeforeValidator(values.comma_separated), values.WORDS] = Field(
        default=(), description="Who gets the whole report by mail each month."
    )
