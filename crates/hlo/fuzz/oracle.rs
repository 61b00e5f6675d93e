//! What must hold for any text. The fuzz targets and the mutation test share it.

/// Panics unless the text is refused with a message that can be shown, or is a module that survives printing.
/// Gives whether it is a module.
pub fn check(text: &str) -> bool {
    match gantry_hlo::read(text) {
        Ok(module) => {
            let printed = module.to_string();
            let again =
                gantry_hlo::read(&printed).unwrap_or_else(|error| panic!("{}", error.render("printed", &printed)));
            assert_eq!(again.instruction_count(), module.instruction_count());
            assert_eq!(again.to_string(), printed);
            true
        }
        Err(error) => {
            assert!(error.render("input", text).starts_with("error: "));
            false
        }
    }
}
