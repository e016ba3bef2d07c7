# Amazon Connect chat streaming, in its SNS envelope or raw.
# A transfer changes ContactId, so the dialogue is the InitialContactId.

.MessageAttributes as $attributes
| if .Message then .Message | fromjson end
| ($attributes.MessageVisibility.Value // .MessageVisibility // $headers.MessageVisibility // "ALL") as $visibility
| (.InitialContactId // $attributes.InitialContactId.Value // .ContactId
   // error("not an Amazon Connect chat record: it has no `InitialContactId`")) as $contact
| {dialogue_id: $contact, timestamp: .AbsoluteTime}
  + if .Type == "MESSAGE" and (.ContentType // "text/plain" | startswith("text/")) and $visibility != "AGENT" then
      {
        turn_id: .Id,
        speaker: .DisplayName,
        role: {CUSTOMER: "customer", AGENT: "agent", SUPERVISOR: "agent", SYSTEM: "bot", CUSTOM_BOT: "bot"}[.ParticipantRole // ""],
        text: .Content
      }
    elif .ContentType == "application/vnd.amazonaws.connect.event.chat.ended" then {action: "close"}
    else empty end
