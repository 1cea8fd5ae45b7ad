//! Memory, resources, prompts and personas.

use architect_model::saved::{Memory, Persona, Prompt, PromptArgument, Resource};

use super::{Done, JsonObject};

actions! {
    /// Remember a text under a key.
    set_memory in Store for Agent: SetMemory {
        key: String,
        value: String,
        /// Default "default"
        namespace: Option<String>,
        ttl_seconds: Option<u32>,
    } -> Done;

    /// Recall a text.
    get_memory in Store for Viewer: GetMemory {
        key: String,
        namespace: Option<String>,
    } -> String;

    /// Forget a key.
    delete_memory in Store for Agent: DeleteMemory {
        key: String,
        namespace: Option<String>,
    } -> Done;

    /// List keys, with the start of each value.
    list_memory in Store for Viewer: ListMemory {
        /// Default: all
        namespace: Option<String>,
        /// Give values whole
        #[serde(default)]
        whole: bool,
    } -> MemoryList;

    /// Forget a namespace, or everything.
    clear_memory in Store for Agent: ClearMemory {
        namespace: Option<String>,
    } -> Cleared;

    /// Save a document, which is also served as an MCP resource, or replace one.
    create_resource in Store for Agent: CreateResource {
        /// With a {name} in it, a template: what a reader puts there fills {{name}} in the content
        uri: String,
        name: String,
        description: String,
        content: String,
        /// Default text/plain, or application/octet-stream for bytes
        mime_type: Option<String>,
        /// The content is bytes, in base64
        #[serde(default)]
        base64: bool,
    } -> Done;

    /// Show a resource.
    get_resource in Store for Viewer: GetResource {
        uri: String,
    } -> Resource;

    /// Delete a resource.
    delete_resource in Store for Agent: DeleteResource {
        uri: String,
    } -> Done;

    /// List resources, with the start of each.
    list_resources in Store for Viewer: ListResources {} -> ResourceList;

    /// Save a template with {{name}} placeholders, which is also served as an MCP prompt, or replace one.
    create_prompt in Store for Agent: CreatePrompt {
        name: String,
        description: String,
        template: String,
        /// Each is {name, description?, required?, suggestions?}
        #[serde(default)]
        arguments: Vec<PromptArgument>,
        /// URIs of saved resources, which MCP clients get with it. They may hold placeholders
        #[serde(default)]
        resources: Vec<String>,
    } -> Done;

    /// Fill a prompt in.
    render_prompt in Store for Viewer: RenderPrompt {
        name: String,
        #[serde(default)]
        args: JsonObject,
    } -> String;

    /// Delete a prompt.
    delete_prompt in Store for Agent: DeletePrompt {
        name: String,
    } -> Done;

    /// List prompts.
    list_prompts in Store for Viewer: ListPrompts {} -> PromptList;

    /// Save a named set of tools, or replace one.
    create_persona in Admin for Agent: CreatePersona {
        name: String,
        description: String,
        tools: Vec<String>,
        system_prompt: Option<String>,
    } -> Done;

    /// Change a persona. Only a person can change one that a token or a client is tied to.
    update_persona in Admin for Agent: UpdatePersona {
        name: String,
        description: Option<String>,
        tools: Option<Vec<String>>,
        system_prompt: Option<String>,
    } -> Done;

    /// Narrow the tools that you see and can run to a persona's, and get its prompt.
    activate_persona in Admin for Agent: ActivatePersona {
        /// Leave it out to undo that
        name: Option<String>,
    } -> ActivePersona;

    /// List personas.
    list_personas in Admin for Viewer: ListPersonas {} -> PersonaList;

    /// Delete a persona.
    delete_persona in Admin for Agent: DeletePersona {
        name: String,
    } -> Done;
}

outputs! {
    Cleared {
        cleared: u64,
    }

    MemoryList {
        entries: Vec<Memory>,
    }

    ResourceList {
        resources: Vec<Resource>,
    }

    PromptList {
        prompts: Vec<Prompt>,
    }

    PersonaList {
        personas: Vec<Persona>,
    }

    ActivePersona {
        message: String,
        persona: Option<Persona>,
    }
}
