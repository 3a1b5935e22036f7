/* One numeric dataset of an HDF5 file. */
#include "input/format.h"

#include <hdf5.h>

pk_status pk_hdf5_read(const char *path, const char *name, double memory, pk_array *array,
                       pk_error *error)
{
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    const hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    const hid_t set = H5Dopen2(file, name ? name : "", H5P_DEFAULT);
    const hid_t space = H5Dget_space(set), type = H5Dget_type(set);
    hsize_t shape[H5S_MAX_RANK];
    array->axes = H5Sget_simple_extent_dims(space, shape, NULL);
    array->type = H5Tequal(type, H5T_NATIVE_UINT8) > 0 ? PK_U8 : PK_F64;
    if (array->axes < 1 || array->axes > PK_MAX_AXES)
        pk_fail(error, PK_ERR_INPUT, "name a dataset of 1 to 4 axes, as in PATH:NAME");
    for (int axis = 0; pk_ok(error) && axis < array->axes; axis++)
        array->shape[axis] = (int64_t)shape[axis];
    if (pk_ok(error) && pk_array_reserve(array, memory, error) == PK_OK &&
        H5Dread(set, array->type == PK_U8 ? H5T_NATIVE_UINT8 : H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL,
                H5P_DEFAULT, array->values) < 0)
        pk_fail(error, PK_ERR_INPUT, "cannot read %s as numbers", name);
    H5Tclose(type);
    H5Sclose(space);
    H5Dclose(set);
    H5Fclose(file);
    return error->status;
}
